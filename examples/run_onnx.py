"""Predict from a downloaded model.onnx, with no service.

pip install onnxruntime pandas
python run_onnx.py model.onnx rows.csv
"""

import json
import re
import sys
import unicodedata

import numpy as np
import onnxruntime
import pandas as pd

# The graph pads text to the longest row, so a whole table at once would take gigabytes.
BLOCK_ROWS = 256
WORD = re.compile(
    r"[^ !-/:-@\[-`{-\xbf\u060c\u061f\u0964\u0e00-\u109f\u1780-\u17ff\u2010-\ua4cf"
    r"\U0001f000-\U0003ffff]+|[^ ]"
)
YES, NO = "(?i)^(yes|y|true|t)$", "(?i)^(no|n|false|f)$"


def terms(cell, characters):
    """Its words, pairs of words and runs of four characters, once each, with spaces between."""
    text = " ".join(unicodedata.normalize("NFKC", cell).casefold().split())[:characters]
    words = WORD.findall(text)
    pairs = [f"{a}_{b}" for a, b in zip(["", *words], [*words, ""], strict=True)]
    joined = f" {text} ".replace(" ", "_")
    runs = [joined[start : start + 4] for start in range(len(joined) - 3)]
    return " ".join(dict.fromkeys(words + pairs + runs))


def numbers(values, column):
    """The plainest forms of each kind. The graph itself takes a marker for missing."""
    if column.get("clock") == "time_of_day":
        times = pd.to_datetime(values, format="mixed")
        return (times - times.dt.normalize()).dt.total_seconds()
    if "clock" in column:
        three_parts = r"0:\g<0>" if column["clock"] == "m:ss" else r"\g<0>:00"
        values = values.str.replace(r"^\d+:\d\d$", three_parts, regex=True)
        values = values.str.replace(r"^[\d.]+$", r"\g<0>s", regex=True)
        return pd.to_timedelta(values).dt.total_seconds()
    if "unit" in column:
        values = values.str.replace(column["unit"], "").str.replace(",", "")
    return pd.to_numeric(values.replace({YES: "1", NO: "0"}, regex=True)).astype(float)


def predict(model, cells):
    """The graph's outputs, for a DataFrame of text in which a blank is ""."""
    session = onnxruntime.InferenceSession(model)
    card = json.loads(session.get_modelmeta().custom_metadata_map["modelpick"])
    feed = {}
    for column in card["inputs"]:
        if column["type"] == "text":
            prepared = [[terms(cell, column["characters"])] for cell in cells[column["column"]]]
            feed[column["name"]] = np.array(prepared, object)
            continue
        values = cells[column["name"]].str.strip()
        if column["type"] == "number":
            values = numbers(values.mask(values.isin(["", "?", "NA"])), column)
        elif column["type"] == "datetime":
            dates = pd.to_datetime(values, format="ISO8601", utc=True)
            values = (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
        feed[column["name"]] = values.to_numpy()
    blocks = [
        session.run(None, {name: each[start : start + BLOCK_ROWS] for name, each in feed.items()})
        for start in range(0, len(cells), BLOCK_ROWS)
    ]
    return [np.concatenate(output) for output in zip(*blocks, strict=True)]


if __name__ == "__main__":
    rows = pd.read_csv(sys.argv[2], dtype=str, keep_default_na=False)
    print(*predict(sys.argv[1], rows)[0], sep="\n")
