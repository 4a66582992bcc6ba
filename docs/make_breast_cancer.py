"""Write breast_cancer.csv, the example file, beside this script. Needs scikit-learn.

Each row is one of 569 breast masses. `logistic` and `naive_bayes` are two models' probabilities
that it is malignant, each predicted by a fit that had not seen the row. `size` says whether the
mean radius of its cell nuclei lies above the median.

The data are Breast Cancer Wisconsin (Diagnostic), by William H. Wolberg, W. Nick Street and Olvi
L. Mangasarian: UCI Machine Learning Repository, https://doi.org/10.24432/C5DW2B, licensed under
CC BY 4.0, in the copy that ships with scikit-learn.
"""

import csv
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def main() -> None:
    data = load_breast_cancer()
    diagnosis = data.target_names[data.target]
    radius = data.data[:, list(data.feature_names).index("mean radius")]
    folds = StratifiedKFold(n_splits=10, shuffle=True, random_state=0)
    models = {
        "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
        "naive_bayes": GaussianNB(),
    }

    columns = {"diagnosis": diagnosis}
    for name, model in models.items():
        probabilities = cross_val_predict(
            model, data.data, diagnosis == "malignant", cv=folds, method="predict_proba"
        )
        # In full: rounding would tie the many probabilities that lie close to 1.
        columns[name] = probabilities[:, 1].tolist()
    columns["size"] = np.where(radius > np.median(radius), "large", "small")

    with Path(__file__).with_name("breast_cancer.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(zip(*columns.values(), strict=True))


if __name__ == "__main__":
    main()
