"""Compare recorded runs, or score saved agents. See `python evaluate.py --help`."""

from bandit_lab.evaluate import main

if __name__ == "__main__":
    main()
