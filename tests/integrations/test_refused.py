import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import fastact


@pytest.mark.parametrize("make", [scipy.sparse.csr_array, scipy.sparse.coo_matrix])
@pytest.mark.parametrize("function", [fastact.relu, fastact.softmax, fastact.glu])
def test_sparse(function, make):
    with pytest.raises(TypeError, match=r"x is sparse.*toarray"):
        function(make(np.eye(2)))


def test_sparse_chunks():
    with pytest.raises(TypeError, match="x is sparse"):
        fastact.relu(da.eye(2).map_blocks(scipy.sparse.csr_matrix))


def test_an_array_that_says_it_is_on_a_gpu():
    class DeviceArray:
        __cuda_array_interface__ = None

    with pytest.raises(TypeError, match="up is on a GPU"):
        fastact.swiglu(1.0, DeviceArray())


def test_dask_collections_that_are_not_arrays():
    with pytest.raises(TypeError, match="x is a Dask Delayed"):
        fastact.relu(dask.delayed(np.ones)(2))


def test_libraries_do_not_mix():
    with pytest.raises(TypeError, match="mix gate from pandas and up from dask"):
        fastact.swiglu(pd.Series([1.0]), da.ones(1))


def test_no_library_is_imported_before_its_array_arrives():
    code = """
import sys, numpy, fastact
fastact.softmax(numpy.ma.array([1.0])), fastact.relu(numpy.float32(1))
others = "astropy dask jax ml_dtypes pandas polars pyarrow scipy torch xarray".split()
print(*set(others) & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


def test_objects_of_a_known_library_that_are_not_arrays():
    torch, jax, xr = map(pytest.importorskip, ["torch", "jax", "xarray"])
    assert fastact.softmax(torch.Size([2, 2])).tolist() == [0.5, 0.5]
    others = [torch.float32, torch.nn.ReLU(), jax.devices()[0], jax.ShapeDtypeStruct((), "f")]
    others += [pd.NaT, pd.Series([1]).rolling(1), xr.DataArray([1]).rolling(dim_0=1)]
    for other in others:
        for function in (fastact.relu, fastact.softmax):
            with pytest.raises(TypeError, match=r"^x "):
                function(other)


def test_a_type_is_not_routed_by_the_name_of_its_module():
    impostor = type("Row", (list,), {"__module__": "torch.rows"})
    assert fastact.softmax(impostor([1, 1])).tolist() == [0.5, 0.5]


def test_chunks_with_a_unit():
    pint = pytest.importorskip("pint")
    with pytest.raises(TypeError, match="x has chunks of type Quantity"):
        fastact.softmax(da.ones(2).map_blocks(pint.Quantity, "m", meta=pint.Quantity(np.ones(0))))
