import numpy as np
import pandas as pd
import pytest
from astropy.nddata import CCDData
from astropy.table import Column, MaskedColumn

import fastact

from .calls import every_call, repeat

NOTES = {"name": "s", "unit": "mag", "description": "score", "format": ".2f"}


@every_call
@pytest.mark.parametrize("kind", [Column, MaskedColumn])
def test_every_function(function, arrays, options, kind):
    for result in repeat(function, arrays, options, kind):
        assert type(result) is kind or result.ndim == 0


@pytest.mark.parametrize("function", [fastact.sigmoid, fastact.softmax])
def test_a_column_keeps_its_mask_and_a_copy_of_its_metadata(function):
    column = MaskedColumn([0.0, 99, 0], mask=[0, 1, 0], meta={"runs": [1]}, fill_value=-7, **NOTES)
    result = function(column)
    assert result.tolist() == [0.5, None, 0.5] and result.fill_value == -7
    assert {key: getattr(result, key) for key in NOTES} == NOTES
    result.meta["runs"].append(2)
    result.mask[0] = True
    assert column.meta == {"runs": [1]} and not column.mask[0]


def test_a_column_as_out_and_beside_another_library():
    out = MaskedColumn(np.ones(2), mask=[1, 0])
    assert fastact.relu(np.ma.array([-1.0, 1], mask=[0, 1]), out=out) is out
    assert out.tolist() == [0, None]
    assert fastact.prelu(pd.Series([-2.0]), Column([0.5])).equals(pd.Series([-1.0]))
    assert fastact.relu(Column([1], format="d")).pformat()[-1].strip() == "1.0"


def test_an_image_with_a_unit_is_refused():
    with pytest.raises(TypeError, match="not CCDData"):
        fastact.softmax(CCDData(np.ones((1, 2)), unit="adu"))
