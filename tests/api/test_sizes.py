import numpy as np
import pytest

from gpurepair import UsageError
from gpurepair.api.sizes import axes_of, parse_size


@pytest.mark.parametrize(
    "text", ["16,8", "16, 8", "[16,8]", " [16, 8] ", "(16, 8)", "16x8", "16 X 8", "16\u00d78", "dim3(16, 8)", "16 8"]
)
def test_sizes_read_as_people_type_them(text):
    assert parse_size(text) == (16, 8)


def test_a_star_is_any_size():
    assert parse_size("[*,4,*]") == (None, 4, None)


@pytest.mark.parametrize(
    "text", ["", "0", "-4", "16,", "16,,8", "1,2,3,4", "[16", "1.5", "many", "0x20", "1,024", "4294967296", "9" * 5000]
)
def test_a_malformed_size_is_refused(text):
    with pytest.raises(UsageError):
        parse_size(text)


def test_the_library_takes_numbers_sequences_and_text():
    assert axes_of(32) == axes_of(np.int64(32)) == axes_of([32]) == axes_of("32") == (32,)
    assert axes_of(np.array([4, 2])) == (4, 2)
    with pytest.raises(UsageError, match="not a launch size"):
        axes_of(2.5)
