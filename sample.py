from driftlab.cli.commands import sample

if __name__ == "__main__":
    sample()
