"""Jobs: their directories, stored formats, logging and launching."""
