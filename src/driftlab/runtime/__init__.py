"""The process and the machine: ranks, signals, hardware, the console and files."""
