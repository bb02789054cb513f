"""Hold the running release to what drawn models did on another.

``python -m tests.support.drawn_runs FOLDER FIRST:STOP JOB...`` does each job for those seeds.
Those from 10,000 on give the small models of ``drawn_parts``, and ``parts`` stands for all of them.

- ``plain`` and ``portable`` record what this release computes, unless the folder has it already.
- ``load:2.15`` opens the files of 2.15 with ``load_model``, ``keras2:2.15`` builds the models after
  ``enable_keras2_behavior``, and ``portable:2.15`` builds them in portable mode.
"""

import collections
import contextlib
import gc
import json
import logging
import re
import sys
import warnings
from pathlib import Path

import numpy as np
import tensorflow as tf

import tfcompat
from tests.support import op_stacks
from tests.support.drawn_layers import CUSTOM, WideDraw
from tests.support.drawn_parts import SEEDS, PartDraw
from tfcompat._common.state import state
from tfcompat._platform import seeds
from tfcompat._platform.tf import has
from tfcompat._platform.versions import line_of, major_minor
from tfcompat._releases import NEWEST

LINE = line_of(has.tensorflow)
AGREES, DIFFERS, LACKING = "agree", "differ", "cannot be compared"
#: Some versions of Keras 3 raise an error at these settings.
_REFUSED_BY_EARLY_KERAS_3 = r"renorm|Discretization.*multi_hot|backward_layer|output_padding=0"
#: Keras 3 refuses these spellings, and portable mode leaves that to it.
_OF_KERAS_2 = r'"l1_l2"|SeparableConv1D.*causal|AveragePooling1D\(\)|"logcosh"|"crossentropy"'
#: In the mean of such a loss, Keras 2 weights each batch by the square of its rows.
_NO_MEAN = '("none")'
#: In portable mode, each release logs these under its own names.
_EARLIER_NAMES = {
    "log AUC": "log auc",
    "log Recall": "log recall",
    "log kl_divergence": "log kullback_leibler_divergence",
}


def draw_of(seed, noisy=False):
    return PartDraw(seed) if seed in SEEDS else WideDraw(seed, noisy)


def _leaves(layer):
    if isinstance(layer, tf.keras.Model):
        return [leaf for each in layer.layers for leaf in _leaves(each)]
    return [] if hasattr(layer, "adapt") or layer.name == "fixed_rows" else [layer]


def _by_age(layer):
    stem, number = re.fullmatch(r"(.*?)(?:_(\d+))?", layer.name).groups()
    return stem, int(number or 0)


def _weights(model):
    """By names that all releases share."""
    leaves = sorted((leaf for leaf in _leaves(model) if leaf.weights), key=_by_age)
    return {
        f"{type(leaf).__name__}{place}/{at}": weight
        for place, leaf in enumerate(leaves)
        for at, weight in enumerate(leaf.trainable_weights + leaf.non_trainable_weights)
    }


def randomised(model, seed):
    random = np.random.RandomState(seed)
    for weight in _weights(model).values():
        value = np.asarray(random.randn(*weight.shape) * 0.5, "float32")
        weight.assign(abs(value) if "variance" in weight.name else value)
    return model


def _one_batch(draw):
    columns = draw.columns(6)
    columns[0][0][:, 0] = 1  # No mask hides this word, so no mean is over nothing.
    named = zip(("x", "y", "sample_weight"), map(_listed, columns))
    return dict(named, batch_size=draw.batch_size, verbose=0)


def _listed(column):
    return list(column) if isinstance(column, tuple) else column


def _figures(model, draw, portable=False):
    """The predictions, the logs and one update. Most draws run eagerly, which is quicker."""
    # In a graph, the Nadam of 2.11 to 2.15 races with itself.
    model.run_eagerly = draw.seed % 7 != 0 or "Nadam" in type(model.optimizer).__name__
    batch, before = _one_batch(draw), {k: w.numpy() for k, w in _weights(model).items()}
    if portable:
        outputs = tfcompat.predict_dataset(model, batch["x"], verbose=0)
        logs = tfcompat.fit_dataset(model, **batch).history
    else:
        outputs, logs = (
            model.predict_on_batch(batch["x"]),
            model.fit(**batch, shuffle=False).history,
        )
    found = {f"prediction {at}": each for at, each in enumerate(tf.nest.flatten(outputs))}
    # Keras numbers the default names of a process's metrics.
    found.update({re.sub(r"_\d+$", "", f"log {name}"): value for name, value in logs.items()})
    found.update({f"update {k}": w.numpy() - before[k] for k, w in _weights(model).items()})
    return {name: np.ravel(value).astype(float).tolist() for name, value in found.items()}


def _in_portable_mode(seed):
    if not seeds.is_portable():  # Each seeding makes TensorFlow forget its kernels.
        tfcompat.set_deterministic(0, portable=True, ops=False)
    draw = draw_of(seed, noisy=True)
    return draw, _figures(randomised(draw.build(), seed), draw, portable=True)


def _file(seed):
    if seed % 50 == 1 and not has.keras3:  # It takes longer than all else together.
        return f"{seed}.savedmodel"
    return f"{seed}.keras" if seed % 2 and major_minor(LINE) >= (2, 13) else f"{seed}.h5"


def _in_plain_keras(seed, home):
    draw = draw_of(seed)
    model = randomised(draw.build(), seed)
    if "accuracy" in draw.choices:  # Keras 2 would choose the wrong kind while it saves.
        model.run_eagerly = True
        model.evaluate(**_one_batch(draw))
    with contextlib.suppress(Exception):  # Then only ``load`` has no reference.
        model.save(str(home / f"unfinished-{_file(seed)}"))
        (home / f"unfinished-{_file(seed)}").rename(home / _file(seed))
    return draw, _figures(model, draw)


def record(folder, kind, seed):
    """Write the figures, or why this release has none."""
    home = folder / LINE / kind
    home.mkdir(parents=True, exist_ok=True)
    if not (home / f"{seed}.json").exists():
        try:
            draw, found = (
                _in_plain_keras(seed, home) if kind == "plain" else _in_portable_mode(seed)
            )
            stored = {"choices": repr(draw.choices), "targets": draw.targets, "figures": found}
        except Exception as error:
            stored = {"error": _gist(error)}
        (home / f"{seed}.json").write_text(json.dumps(stored))


def _gist(error):
    return f"{type(error).__name__}: {' '.join(str(error).split())[:500]}"


def _differences(found, wanted):
    scale = max((np.abs(v).max() for k, v in wanted.items() if k.startswith("update")), default=0)
    for name, value in wanted.items():
        if np.shape(found.get(name)) != np.shape(value):
            yield f"{name} is missing or has another shape"
            continue
        off, size = np.abs(np.subtract(found[name], value)).max(), np.abs(value).max()
        allowed = 1e-3 * max(size, scale / 10) if name.startswith("update") else 1e-4 * size
        if not off <= allowed + 1e-6:
            yield f"{name} is off by {off:.2g} of {size:.2g}"


def _loaded(seed, home, stored):
    draw = draw_of(seed)
    draw.targets = stored["targets"]
    (path,) = (each for each in home.glob(f"{seed}.*") if each.suffix != ".json")
    return _figures(tfcompat.load_model(path, custom_objects=CUSTOM), draw)


def _comes_along(figure, line, choices):
    """Whether a loaded model is to give this figure. The manual lists what it leaves behind."""
    is_from_keras_3 = major_minor(line) >= (2, 16)
    # Where it applies, a pattern for the figure, and one for the draw's choices.
    left_behind = [
        (not has.output_losses or "2.16" in line or "2.17" in (line, LINE), r".*_loss$", ""),
        (has.keras3, "log loss", re.escape(_NO_MEAN)),
        (is_from_keras_3, "update|log", "fixed training"),
        (is_from_keras_3, "update (Embedding|Tokens)", ""),
        (is_from_keras_3, "log loss", "regularizer.*frozen"),
    ]
    return not any(
        applies and re.match(figures, figure) and re.search(drawn, choices)
        for applies, figures, drawn in left_behind
    )


def _is_refused_by_keras(way, choices):
    is_early = NEWEST.line != LINE and re.search(_REFUSED_BY_EARLY_KERAS_3, choices)
    return has.keras3 and (is_early or (way == "portable" and re.search(_OF_KERAS_2, choices)))


def _lacks_a_part(seed):
    try:
        draw_of(seed).build()
    except (AttributeError, TypeError):
        return True
    return False


def stored_prediction(home, seed):
    """The inputs of a recorded draw, and the flat values of its first output."""
    stored, draw = json.loads((home / f"{seed}.json").read_text()), draw_of(seed)
    draw.targets = stored["targets"]
    return [tf.constant(each) for each in _one_batch(draw)["x"]], stored["figures"]["prediction 0"]


def compare(folder, way, line, seed):
    """Give the verdict on one draw, and its reason."""
    home = folder / line / ("portable" if way == "portable" else "plain")
    stored = json.loads((home / f"{seed}.json").read_text())
    wanted, choices = stored.get("figures"), stored.get("choices")
    is_unsaved = way == "load" and len(list(home.glob(f"{seed}.*"))) < 2
    if not wanted or is_unsaved or not np.isfinite(np.concatenate([*wanted.values()])).all():
        return LACKING, ""
    try:
        if way == "load":
            found = _loaded(seed, home, stored)
            wanted = {k: v for k, v in wanted.items() if _comes_along(k, line, choices)}
        elif way == "portable":
            _, found = _in_portable_mode(seed)
            wanted = {k: v for k, v in wanted.items() if k != "log loss" or _NO_MEAN not in choices}
            found = {_EARLIER_NAMES.get(name, name): value for name, value in found.items()}
        else:
            tfcompat.enable_keras2_behavior()
            draw = draw_of(seed)
            found = _figures(randomised(draw.build(), seed), draw)
        problems = list(_differences(found, wanted))
    except Exception as error:
        if _is_refused_by_keras(way, choices):
            return LACKING, ""
        problems = [_gist(error)]
    if problems and major_minor(LINE) < (2, 15) and _lacks_a_part(seed):
        return LACKING, ""
    return (DIFFERS, f"{'; '.join(problems[:3])} {choices}") if problems else (AGREES, "")


def _differs(folder, span, job):
    """Do one job. It prints its counts even if it is interrupted."""
    way, _, line = job.partition(":")
    counts = collections.Counter()
    try:
        for seed in SEEDS if span == "parts" else range(*map(int, span.split(":"))):
            verdict, reason = compare(folder, way, line, seed) if line else (None, None)
            counts[verdict] += 1
            if not line:
                record(folder, way, seed)
            elif verdict == DIFFERS:
                print(f"{job} on {LINE}, seed {seed}: {reason}", flush=True)
    finally:
        state.reset()
        if line:
            summary = ", ".join(f"{counts[each]} {each}" for each in (AGREES, DIFFERS, LACKING))
            print(f"{job} on {LINE}, seeds {span}: {summary}", flush=True)
    return bool(counts[DIFFERS])


def main(folder, span, *jobs):
    warnings.simplefilter("ignore")
    for name in ("tensorflow", "absl", "tfcompat"):
        logging.getLogger(name).setLevel(logging.ERROR)
    op_stacks.record(False)
    gc.freeze()
    gc.set_threshold(20_000)
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    return max(_differs(Path(folder), span, job) for job in jobs)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
