"""Decision rules: arrays in, decisions out."""
