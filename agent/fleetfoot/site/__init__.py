"""Where the robot is on its site. Logic only: time is an argument."""
