"""Train agents on environments and record every run. See `python train.py --help`."""

from bandit_lab.train import main

if __name__ == "__main__":
    main()
