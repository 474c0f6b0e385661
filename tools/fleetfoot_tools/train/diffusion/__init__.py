"""The data set and training for the critic, the generator and the selector."""
