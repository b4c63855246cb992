from driftlab.cli.tools import export

if __name__ == "__main__":
    export()
