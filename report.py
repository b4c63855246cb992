from driftlab.cli.tools import report

if __name__ == "__main__":
    report()
