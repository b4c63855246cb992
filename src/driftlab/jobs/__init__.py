"""A config becomes objects here, and runs. Nothing below this package sees a config."""
