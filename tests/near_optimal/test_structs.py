"""The kernels must also compile with numba's own passes, which take too long to run here."""

from optitrees.engines.near_optimal import histograms, structures
from optitrees.jit.struct import Struct


def test_no_field_is_called_view():
    """numba takes it for an array's method, and refuses it. Only the fast compile skips that."""
    structs = Struct.__subclasses__()
    assert {histograms.Histograms, structures._Lists} <= {*structs}
    assert not [struct for struct in structs if "view" in struct.__annotations__]
