"""What a pair of version numbers is taken to mean."""

import pytest

import tfcompat
from tfcompat._platform.capabilities import capabilities_of


def test_version_spellings():
    assert capabilities_of("2.4.0-rc1", "2.4.0").optimizer_clips
    assert capabilities_of("2.10.0", "2.10.0").op_determinism
    assert not capabilities_of("2.1.0", "2.2.4-tf").train_step
    newest, future = (
        capabilities_of("2.22.0", "3.16.0"),
        capabilities_of("3.1.0-dev20301201", "4.0"),
    )
    assert future[2:] == newest[2:]
    with pytest.raises(tfcompat.UnsupportedError, match=r"1\.13 or newer, but 1\.12\.3"):
        capabilities_of("1.12.3", "2.1.6-tf")


@pytest.mark.parametrize(
    ("version", "varies", "refuses", "neither"),
    [
        ("1.13.2", "cuDNN", None, None),
        ("2.4.4", "segment sums", None, "cuDNN"),
        ("2.6.5", "nearest", "sparse softmax", "bilinear"),
        ("2.22.0", None, "nearest", "segment sums"),
    ],
)
def test_each_release_lists_its_own_gaps(version, varies, refuses, neither):
    found = capabilities_of(version, "2.4")
    for name, listed in [(varies, found.gpu_varies), (refuses, found.gpu_refuses)]:
        assert name in " ".join(listed) if name else not listed
    assert not neither or neither not in " ".join(found.gpu_varies + found.gpu_refuses)
