from driftlab.cli.commands import train

if __name__ == "__main__":
    train()
