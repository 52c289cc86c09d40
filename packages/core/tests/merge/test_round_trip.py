"""Adding and then removing managed content restores the exact text of any file."""

import json
import tomllib

from hypothesis import given, settings
from hypothesis import strategies as st

from aidokit_core.merge import blocks
from aidokit_core.merge.config import open_document
from aidokit_core.merge.text import normalize_text

deterministic_settings = settings(derandomize=True, deadline=None, database=None, max_examples=120)
ENTRIES = [
    (("hooks", "Stop"), {"command": 'say "é"', "timeout": 5}, True),
    (("hooks", "Start"), {"command": "go"}, True),
    (("features", "ours"), False, False),
    (("servers", "one"), {"command": "npx", "args": ["-y", "one"]}, False),
    (("servers", "two"), {"url": "https://example.invalid/#x"}, False),
]
entry_lists = st.lists(st.sampled_from(ENTRIES), min_size=1, unique_by=lambda entry: entry[0])
TOML_TOP_LEVEL_KEYS = {
    "features": ["features.a = 1\n", "features = { a = 1 }\n", "features = {}\n"],
    "servers": ['servers.mine.command = "x"\n', 'servers = { mine = { command = "x" } }\n'],
    "other": ['text = """\n[features]\n# no remark\n"""\n', "# remark\n"],
}
TOML_TABLES = {
    "features": ["[features]\n", "[features] # on\n  a = 1 # one\n\n# next\n", "[features.a]\n"],
    "servers": ['[servers.mine]\ncommand = "x"\n\n', "[servers]\n", '[ "servers" . mine ]\n'],
    "hooks": ['[[hooks.Stop]]\ncommand = "x"\n', '[hooks]\nStop = [\n  { command = "x" },\n]\n'],
    "other": ["[z]\ny = [\n  1, # one\n]\n"],
}


@st.composite
def draw_encoding_variant(draw, text_strategy):
    """Draw from `text_strategy`, varying the final newline, the line endings and the BOM."""
    text = draw(text_strategy)
    text = draw(st.sampled_from([text, text.rstrip("\n")]))
    text = text.replace("\n", "\r\n", draw(st.sampled_from([0, -1, 1])))
    return draw(st.sampled_from(["", "\ufeff"])) + text


@st.composite
def draw_json_text(draw):
    whitespace_or_comments = st.sampled_from(
        ["", " ", "\n", "\n  ", "\n\t", " // a, }\n", " /* b */ ", "\n\n"]
    )

    def serialize_value(value):
        if not isinstance(value, dict | list):
            return json.dumps(value)
        is_object = isinstance(value, dict)
        parts = (
            [f'"{key}":{serialize_value(item)}' for key, item in value.items()]
            if is_object
            else map(serialize_value, value)
        )
        body = ",".join(
            draw(whitespace_or_comments) + part + draw(whitespace_or_comments) for part in parts
        )
        body += draw(st.sampled_from(["", ","])) if value else ""
        return ("{%s}" if is_object else "[%s]") % (body + draw(whitespace_or_comments))

    optional_fields = {
        "hooks": st.sampled_from([{}, {"Stop": []}, {"Stop": [{"command": "x"}]}]),
        "servers": st.sampled_from([{}, {"mine": {"url": "https://example.invalid"}}]),
        "model": st.just("// no remark"),
    }
    value = draw(st.none() | st.fixed_dictionaries({}, optional=optional_fields))
    return (
        draw(whitespace_or_comments)
        + ("" if value is None else serialize_value(value))
        + draw(whitespace_or_comments)
    )


@st.composite
def draw_toml_text(draw):
    top_level_text, tables_text = "", ""
    for name in draw(st.lists(st.sampled_from(list(TOML_TABLES)), unique=True)):
        if name in TOML_TOP_LEVEL_KEYS and draw(st.booleans()):
            top_level_text += draw(st.sampled_from(TOML_TOP_LEVEL_KEYS[name]))
        else:
            tables_text += draw(st.sampled_from(TOML_TABLES[name]))
    return top_level_text + tables_text


def add_and_remove_entries(path, text, entries, removal_order):
    undo_state, current_text = {}, text
    for keys, value, should_append in entries:
        document = open_document(current_text, path, undo_state)
        document.add(keys, value, should_append)
        assert (document.get(keys)[-1] if should_append else document.get(keys)) == value
        current_text, undo_state = document.text, json.loads(json.dumps(undo_state))
    for keys, value, should_append in removal_order:
        document = open_document(current_text, path, undo_state)
        document.remove(keys, value, should_append)
        current_text = document.text
    return current_text


@deterministic_settings
@given(draw_encoding_variant(draw_json_text()), entry_lists, st.data())
def test_json_round_trip_restores_text(text, entries, data):
    assert (
        add_and_remove_entries("a.json", text, entries, data.draw(st.permutations(entries))) == text
    )


def test_replace_preserves_comment_inside_managed_entry():
    document = open_document('{"hooks": [\n  {\n    // mine\n    "a": 1\n  }\n]}', "a.json", {})
    document.replace(["hooks"], {"a": 1}, {"a": 2}, True)
    assert (document.get(["hooks"]), document.text.count("// mine\n")) == ([{"a": 2}], 1)


@deterministic_settings
@given(draw_encoding_variant(draw_toml_text()), entry_lists, st.data())
def test_toml_round_trip_restores_text(text, entries, data):
    tomllib.loads(normalize_text(text))
    assert (
        add_and_remove_entries("a.toml", text, entries, data.draw(st.permutations(entries))) == text
    )


@deterministic_settings
@given(
    draw_encoding_variant(st.text("a#\n\r \x0c\u2028", max_size=8)),
    st.sampled_from(["a.md", ".gitignore"]),
)
def test_block_round_trip_restores_text(text, path):
    content = blocks.pad_content("One\u2028\n\nTwo", path)
    merged_text, leading_newlines = blocks.append_block(text, content, path)
    block = blocks.find_block(merged_text, path)
    assert (block.content, block.remove_managed_lines(content, leading_newlines)) == (content, text)
