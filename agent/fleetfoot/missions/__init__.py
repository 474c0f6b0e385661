"""Rounds of stops in the site frame. Logic only: time is an argument, and nothing does I/O."""
