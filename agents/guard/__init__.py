"""What stands between a model and the accidents of real traffic: freaks, changes and bad luck."""
