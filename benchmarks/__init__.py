"""Speed, as ratios measured in one run. Run with `make bench`."""
