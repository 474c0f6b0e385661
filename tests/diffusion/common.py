from scenarios.common import make_robot


def camera_robot(name="small", **changes):
    """A test body whose only sensor is a depth camera on its nose."""
    shape = make_robot(name).shape
    camera = {
        "name": "front",
        "kind": "depth",
        "position": (shape.footprint_m[:, 0].max(), 0, shape.top_m - shape.base_height_m - 0.03),
        "rpy_deg": (0, 20, 0),
        "horizontal_fov_deg": (-43.5, 43.5),
        "vertical_fov_deg": (-29, 29),
        "resolution": (106, 60),
        "range": (0.2, 5.0),
    }
    return make_robot(name, sensor=camera | changes)
