"""Rebuilds the CSV files in builtin/ from their sources.

pip install rdata && apt-get install r-cran-mlbench r-cran-kernlab weka
python data/export.py [ROOT]      # ROOT: where those packages are unpacked; / by default
"""

import sys
from pathlib import Path

import arff
import numpy as np
import pandas as pd
import rdata
from sklearn.datasets import load_digits, load_iris


def build_tables(root: Path) -> dict[str, pd.DataFrame]:
    r_library = root / "usr/lib/R/site-library"
    cancer = rdata.read_rda(r_library / "mlbench/data/BreastCancer.rda")["BreastCancer"]
    credit = arff.loads((root / "usr/share/doc/weka/examples/credit-g.arff").read_text())
    iris, digits = load_iris(as_frame=True), load_digits(as_frame=True)
    # The synthetic tables share one generator, so their order determines their values.
    rng = np.random.default_rng(0)
    ring = make_ring(rng)
    three_classes = make_three_classes(rng)
    return {
        "breast_cancer": cancer.drop(columns="Id"),
        "spam": rdata.read_rda(r_library / "kernlab/data/spam.rda")["spam"],
        "credit": pd.DataFrame(credit["data"], columns=[name for name, _ in credit["attributes"]]),
        "iris": iris.data.assign(species=iris.target_names[iris.target]),
        "digits": digits.data.assign(digit=digits.target),
        "three_classes": three_classes,
        "ring": ring,
    }


def make_ring(rng: np.random.Generator) -> pd.DataFrame:
    angles = rng.uniform(0, 2 * np.pi, 300)
    radii = np.concatenate([np.sqrt(rng.uniform(0, 1, 150)), rng.normal(1.7, 0.25, 150)])
    points = pd.DataFrame({"x": radii * np.cos(angles), "y": radii * np.sin(angles)})
    return points.round(3).assign(part=np.repeat(["centre", "ring"], 150))


def make_three_classes(rng: np.random.Generator) -> pd.DataFrame:
    centres = np.repeat([[0, 2], [-2, -1], [2, -1]], 50, axis=0)
    points = pd.DataFrame(rng.normal(centres, 0.5).round(3), columns=["x", "y"])
    return points.assign(group=np.repeat(["top", "left", "right"], 50))


if __name__ == "__main__":
    package_root = Path(sys.argv[1] if len(sys.argv) > 1 else "/")
    for name, table in build_tables(package_root).items():
        table.to_csv(
            Path(__file__).parent / "builtin" / f"{name}.csv.gz",
            index=False,
            float_format="%.10g",
            compression={"method": "gzip", "mtime": 0},
        )
