"""Predict from a downloaded model.onnx, with no service.

pip install onnxruntime pandas
python run_onnx.py model.onnx rows.csv
"""

import json
import sys

import onnxruntime
import pandas as pd


def predict(model, cells):
    """The graph's outputs, for a DataFrame of text in which a blank is ""."""
    session = onnxruntime.InferenceSession(model)
    card = json.loads(session.get_modelmeta().custom_metadata_map["modelpick"])
    feed = {}
    for column in card["inputs"]:
        values = cells[column["name"]].str.strip()
        if column["type"] == "number":
            values = pd.to_numeric(values.mask(values.isin(["", "?", "NA"]))).astype(float)
        elif column["type"] == "datetime":
            dates = pd.to_datetime(values, format="ISO8601", utc=True)
            values = (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
        feed[column["name"]] = values.to_numpy()
    return session.run(None, feed)


if __name__ == "__main__":
    rows = pd.read_csv(sys.argv[2], dtype=str, keep_default_na=False)
    print(*predict(sys.argv[1], rows)[0], sep="\n")
