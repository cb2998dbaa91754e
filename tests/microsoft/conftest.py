import numpy as np
import pytest
from single_node import RANDOM


@pytest.fixture(autouse=True)
def _same_draws_in_any_order(request):
    RANDOM.bit_generator.state = np.random.default_rng(list(request.node.name.encode())).bit_generator.state
