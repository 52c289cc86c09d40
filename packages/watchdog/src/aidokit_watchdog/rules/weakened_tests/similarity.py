"""Distinguish a test that was rewritten from one that was replaced by an unrelated test."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from aidokit_watchdog.rules.weakened_tests.parser import CodeBlock

_MAX_CANDIDATES = 30  # per stem, so that the search takes linear time
_MIN_BODY_SIMILARITY = 0.1
_DOCSTRING_PATTERN = re.compile(r'\A\s*"""[\s\S]*?"""')
# Matches the names of local variables, which are irrelevant to what a test asserts.
_DECLARATION_PATTERN = re.compile(r"^[ \t]*((?:\w+,? ){1,3}):?= ", re.M)
_STOP_WORDS_TEXT = """test it should when then the an to is be and with of in for if as not self
    this assert expect fatal equal eq true false let const var new await return result expected"""
_STOP_WORDS = frozenset(_STOP_WORDS_TEXT.split())


class SimilarityIndex:
    """The word stems of the `missing_tests`, weighted by their inverse frequency in each file.

    The weights make setup code, which the tests of a file share, count little.
    """

    def __init__(self, missing_tests: Collection[CodeBlock]) -> None:
        self._missing_tests = missing_tests
        tests = [test for source in {t.source for t in missing_tests} for test in source.tests]
        self._name_stems = {test: extract_stems(test.name) for test in tests}
        self._body_stems = {test: _extract_body_stems(test) for test in tests}
        self._test_counts = Counter(
            (test.source, stem)
            for test in tests
            for stem in self._name_stems[test] | self._body_stems[test]
        )

    def score_pairs(
        self, new_tests: list[CodeBlock]
    ) -> Iterator[tuple[float, CodeBlock, CodeBlock]]:
        """Yield the similarity, from 0 to 1.5, of each missing test and the `new_tests` near it."""
        # The qualified name is used because words can move from a test's name to a new group's.
        name_stems = [extract_stems(test.qualified_name) for test in new_tests]
        body_stems = list(map(_extract_body_stems, new_tests))
        indexes_by_stem: dict[str, list[int]] = {}
        for index in range(len(new_tests)):
            for stem in name_stems[index] | body_stems[index]:
                indexes_by_stem.setdefault(stem, []).append(index)
        for test in self._missing_tests:
            name, body = self._name_stems[test], self._body_stems[test]
            rarest_stems = sorted(
                (name | body) & indexes_by_stem.keys(), key=lambda s: (len(indexes_by_stem[s]), s)
            )
            for index in sorted(
                {i for stem in rarest_stems[:8] for i in indexes_by_stem[stem][:_MAX_CANDIDATES]}
            ):
                body_score = self._compute_fraction(test, body, body_stems[index])
                if body_score >= _MIN_BODY_SIMILARITY:
                    name_score = self._compute_fraction(test, name, name_stems[index])
                    yield body_score + name_score / 2, test, new_tests[index]

    def compute_retained_fraction(self, test: CodeBlock, new_stems: set[str]) -> float:
        """Return the weighted fraction of the body of `test` that `new_stems` contains."""
        local_stems = extract_stems(" ".join(_DECLARATION_PATTERN.findall(test.masked_body)))
        stems = self._body_stems[test]
        return self._compute_fraction(test, stems - local_stems or stems, new_stems)

    def _compute_fraction(self, test: CodeBlock, stems: set[str], new_stems: set[str]) -> float:
        def compute_weight(subset: Iterable[str]) -> float:
            total = len(test.source.tests) + 1
            return math.fsum(math.log(total / self._test_counts[test.source, s]) for s in subset)

        return compute_weight(stems & new_stems) / compute_weight(stems) if stems else 0.0


def extract_stems(text: str) -> set[str]:
    """Return the word stems in `text`, so that `parse_urls` and `parsesURL` are equal."""
    words = map(str.lower, re.findall(r"[A-Z]?[a-z]+|[A-Z]{2,}(?![a-z])|\d+|[^\x00-\x7f]+", text))
    return {
        word[:5].removesuffix("s")
        for word in words
        if (word[1:] or word.isdigit()) and word not in _STOP_WORDS
    }


def _extract_body_stems(test: CodeBlock) -> set[str]:
    body = test.source.text_without_comments[test.body_offset : test.end_offset]
    return extract_stems(_DOCSTRING_PATTERN.sub("", body))
