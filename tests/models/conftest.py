import pytest

from fleetfoot_models import weights


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A module whose batch statistics have moved, and its weights."""
    import torch

    from fleetfoot_models import export
    from models.networks import Mixed, examples

    torch.manual_seed(0)
    module = Mixed(32)
    module(**examples(8))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(export, "PACKAGE", "models.networks")
        folder = tmp_path_factory.mktemp("weights")
        saved = weights.save(folder, "mixed", module, examples(), ["a", "b"], {"width": 32}, {})
        yield module.eval(), saved
