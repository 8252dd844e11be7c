"""DSTT: fills the masked regions of a video."""
