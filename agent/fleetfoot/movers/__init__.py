"""Things that move: finding them, following them, and giving way to them."""
