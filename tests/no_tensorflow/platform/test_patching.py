"""The declarations of patches, and the routing of patched calls."""

import re
import threading
import types

import pytest

from tests.support.isolation import ROOT
from tfcompat._common.state import with_thread_values
from tfcompat._platform.capabilities import Capabilities, untested_warning
from tfcompat._platform.patching import Patches, Span, sites
from tfcompat._releases import NEWEST, NEWEST_KERAS, RELEASES
from tools import patch_table


def test_each_patch_is_declared_whole_and_is_for_some_release():
    for _, name, _, patch in patch_table.declared():
        assert patch.targets and patch.reason.endswith("."), name
        assert set(patch.conditions) <= set(Capabilities._fields), name
        assert any(patch_table.applies_on(patch, release) for release in RELEASES), name


def test_the_table_misses_no_declaration():
    code = "".join(path.read_text() for path in ROOT.glob("tfcompat/**/*.py"))
    decorators = re.findall(r"^ *@[\w.]+\.(?:wrap|replace|add|put)\(", code, re.M)
    assert len(decorators) == len(patch_table.declared()) > 200


def test_a_patch_is_one_function_that_gets_its_context_and_its_turn(classes):
    (base, _), patches = classes, Patches(Span.TRACE, on=lambda cls: [cls])

    @patches.wrap("<Base>.{name,size}", reason="It is first.", order=1)
    def outer(tag, target, original, *args):
        return f"{tag} {target.name}({original(*args)})"

    @patches.replace("<Base>.name", reason="It is the latest, but of a lower order.")
    def inner(instance):
        return "replaced"

    @patches.add("<Base>.extra", reason="This occasion does not need it.", only=lambda tag: not tag)
    def extra(instance):
        return "added"

    with patches.applied(cls=base, tag="a"):
        assert (base().name(), base().size) == ("a name(replaced)", "a size(1)")
        assert not hasattr(base, "extra")
    with patches.applied(cls=base, tag=""):
        assert base().extra() == "added"
    assert base().name() == "base" and not hasattr(base, "extra")


def test_only_versions_beyond_the_tested_ones_are_warned_of():
    for release in RELEASES:
        keras = release.pinned().get("keras", release.version)
        assert untested_warning(release.version, keras) is None
    assert NEWEST.pinned()["keras"].startswith(f"{NEWEST_KERAS}.")
    assert untested_warning(f"{NEWEST.line}.9", f"{NEWEST_KERAS}.9") is None
    assert "TensorFlow 2.99.0-rc0 with" in untested_warning("2.99.0-rc0", NEWEST_KERAS)
    assert "Keras 4.0.0 is newer" in untested_warning("2.16.2", "4.0.0")


@pytest.fixture
def classes():
    class Base:
        def name(self, suffix=""):
            return "base" + suffix

        @property
        def size(self):
            return 1

    class Child(Base):
        pass

    return Base, Child


def tagging(owner, tag, name="name", everywhere=False):
    def around(original, *args, **kwargs):
        return f"{tag}({original(*args, **kwargs)})"

    return sites.routed(owner, name, sites.Route(tag, around, everywhere=everywhere))


def in_a_thread(function):
    results = []
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results[0]


def test_patches_end_in_any_order(classes):
    base, _ = classes
    before, first, second = dict(vars(base)), tagging(base, "a"), tagging(base, "b")
    first.__enter__()
    second.__enter__()
    assert base().name(suffix="!") == "b(a(base!))"
    first.__exit__(None, None, None)
    assert base().name() == "b(base)"
    second.__exit__(None, None, None)
    assert dict(vars(base)) == before


def test_a_patch_reaches_its_thread_and_those_that_inherit_from_it(classes):
    base, _ = classes
    with tagging(base, "a"), tagging(base, "p", "size"):
        assert (base().name(), base().size) == ("a(base)", "p(1)")
        assert in_a_thread(lambda: (base().name(), base().size)) == ("base", 1)
        assert in_a_thread(with_thread_values(base().name)) == "a(base)"


def test_a_patch_for_all_threads_counts_once_however_often_it_is_held(classes):
    base, _ = classes
    with tagging(base, "a", everywhere=True), tagging(base, "a", everywhere=True):
        assert in_a_thread(base().name) == "a(base)"


def test_what_is_inherited_follows_the_patches_on_the_base(classes):
    base, child = classes
    one = child()
    with tagging(one, "object"), tagging(child, "child"):
        with tagging(base, "base"):
            assert one.name() == "object(child(base(base)))"
        assert (one.name(), child().name()) == ("object(child(base))", "child(base)")
    assert "name" not in {*vars(one), *vars(child)}


def test_a_modules_function_is_put_back():
    module = types.ModuleType("some")
    module.name = original = lambda: "module"
    with pytest.raises(KeyError), tagging(module, "a"):
        assert module.name() == "a(module)"
        raise KeyError
    assert module.name is original


@pytest.mark.parametrize("as_property", [False, True])
def test_other_threads_do_not_see_what_is_added(classes, as_property):
    base, _ = classes

    def elsewhere():
        one = base()
        missing = not hasattr(one, "extra") and not hasattr(base, "extra")
        one.extra = "own"
        own = one.extra
        del one.extra
        return missing, own, hasattr(one, "extra")

    with sites.routed(base, "extra", sites.Route("a", lambda _, self: "added"), as_property):
        assert (base().extra if as_property else base().extra()) == "added"
        assert in_a_thread(elsewhere) == (True, "own", False)
    assert not hasattr(base, "extra")
