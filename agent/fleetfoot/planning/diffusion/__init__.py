"""Planning from the depth cameras alone: networks propose paths, and one is followed."""
