"""Test `fastjson` with and without the private `_json` accelerator module."""

import _json
import sys

import pytest

from aidokit_watchdog import fastjson

DOCUMENT = {"a": [1, 2.5, None, True, "\u00e9\n"], "b": {}}
SERIALIZED_DOCUMENT = '{"a":[1,2.5,null,true,"\\u00e9\\n"],"b":{}}'


def raise_type_error(*_):
    raise TypeError("incompatible signature")


@pytest.mark.parametrize("accelerator_state", ["available", "incompatible", "missing"])
def test_fastjson_falls_back_when_c_accelerator_is_incompatible_or_missing(
    monkeypatch, accelerator_state
):
    if accelerator_state == "incompatible":
        monkeypatch.setattr(_json, "make_scanner", raise_type_error)
        monkeypatch.setattr(_json, "make_encoder", raise_type_error)
    elif accelerator_state == "missing":
        monkeypatch.setitem(sys.modules, "_json", None)
    assert fastjson.loads(SERIALIZED_DOCUMENT) == DOCUMENT
    assert fastjson.dumps(DOCUMENT) == SERIALIZED_DOCUMENT
    for invalid_json in ("", "{", "{} x", "[" * 1_000_000):
        with pytest.raises(ValueError):
            fastjson.loads(invalid_json)
