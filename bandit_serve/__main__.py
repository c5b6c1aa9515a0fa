"""`python -m bandit_serve` is `bandit-serve`."""

from bandit_serve.server.command import main

if __name__ == "__main__":
    main()
