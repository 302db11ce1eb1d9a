"""The calls that the manual's prose and tables show fit the client's signatures."""

import ast
import inspect
import re

import likeness
import pytest

from tests.support.manual import PAGES, name_of, prose_of


def check(shown):
    for call in ast.walk(ast.parse(shown)):
        if isinstance(call, ast.Call) and re.fullmatch(r"lk\.\w+", ast.unparse(call.func)):
            signature = inspect.signature(getattr(likeness.Client, call.func.attr))
            signature.bind("self", *call.args, **{each.arg: each for each in call.keywords})


@pytest.mark.parametrize("shown", ["lk.rdm(x, distanse=1)", "lk.rdm(x, y)", "lk.rdm(lk.embd(x))"])
def test_a_mistaken_call_is_noticed(shown):
    with pytest.raises((TypeError, AttributeError)):
        check(shown)


@pytest.mark.parametrize("page", [it for it in PAGES if "`lk." in prose_of(it)], ids=name_of)
def test_calls_fit_the_client(page):
    for shown in re.findall(r"`(lk\.[^`]*)`", prose_of(page)):
        check(shown)
