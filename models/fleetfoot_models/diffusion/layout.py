"""What the networks take and give.

Everything is in metres from the body, in a level frame whose x axis points toward the goal. So
turning on the spot changes no candidate, and one direction of goal is all that must be learnt.
"""

CANDIDATES = 16
WAYPOINTS = 24
STRIDE_M = 0.1
"""Between waypoints, unless the goal is nearer than the whole path."""

SIDE = 64
NEAR_CELL_M, FAR_CELL_M = 0.08, 0.2
NEAR, FAR, COLOUR = range(3)
"""A view is three planes of SIDE x SIDE bytes, indexed [x, y], with the body in the middle."""
NOTHING, FLOOR, RISE, DROP, OBSTACLE = range(5)
"""What a cell of NEAR or FAR shows. A RISE is upright, but not seen to be above the step limit."""
SHADES = 6
"""Levels of red, green and blue. A cell of COLOUR holds one more than their index, or zero."""

BODY: tuple[str, ...] = ("front_m", "back_m", "half_width_m", "top_m", "step_m", "speed_mps")
BODY += ("camera_height_m", "camera_pitch_rad", "cameras")
FRONT, BACK, HALF_WIDTH, SPEED = 0, 1, 2, 5

FLOOR_M = 0.03
"""The hard floor on clearance, which no margin goes below."""
OPEN_M = 0.4
"""A passage that leaves this much on each side of the body counts as open space."""
ACROSS_M = (-0.4, -0.3, -0.2, -0.1, 0.0, 0.1, 0.2, 0.3, 0.4)
"""A passage's middle is looked for at these distances to the side of a path."""
CRITICS = ("full", "fixed", "no_safety", "no_efficiency", "no_balance")
"""The selector gives one score for each of these teachers. Robots drive by the first."""
