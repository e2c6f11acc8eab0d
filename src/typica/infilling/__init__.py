"""Fill a gap in a story: sample its rare words, then search for a text around them."""
