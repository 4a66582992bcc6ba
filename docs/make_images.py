"""Draw the pictures of the manual. Needs the plot extra, pandas and Chromium."""

import subprocess
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from PIL import Image

import fasteval as fe

DOCS = Path(__file__).parent


def save(figure, name):
    path = DOCS / "images" / name
    figure.savefig(path, dpi=120)
    Image.open(path).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(
        path, optimize=True
    )


data = pd.read_csv(DOCS / "breast_cancer.csv")
options = {"pos_label": "malignant", "rng": 0}
ev = fe.evaluate(data["diagnosis"], y_score=data["naive_bayes"], **options)

best = fe.roc_curve(data["diagnosis"], data["naive_bayes"], pos_label="malignant").best_threshold()
ax = ev.plot(kind="roc", label="naive Bayes", band=ev.roc_band(), point=best)
fe.roc_curve(data["diagnosis"], data["logistic"], pos_label="malignant").plot(ax, label="logistic")
save(ax.figure, "roc.png")

models = data[["naive_bayes", "logistic"]]
cmp = fe.compare(data["diagnosis"], y_score=models, **options)
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 2.8), layout="constrained")
predicted = (data["logistic"] >= 0.5).map({True: "malignant", False: "benign"})
fe.confusion_matrix(data["diagnosis"], predicted).plot(left)
cmp.plot(right)
save(figure, "panels.png")

random = np.random.default_rng(2)
log_odds = random.normal(-1.5, 1.2, 2000)
event = random.random(2000) < 1 / (1 + np.exp(-log_odds))
risk = 1 / (1 + np.exp(-(0.9 + 1.5 * log_odds)))
ev = fe.evaluate(event, y_score=risk, rng=0)
figure, axes = plt.subplots(2, 2, figsize=(7, 7), layout="constrained")
ev.plot(axes[0, 0], kind="roc", band=ev.roc_band(), point=0.2)
ev.curve("calibration").plot(axes[0, 1])
ev.plot(axes[1, 0], kind="decision", band=ev.curve("decision"), point=0.2)
ev.plot(axes[1, 1], kind="distribution", point=0.2)
save(figure, "risk-model.png")


names = ["India", "Japan", "Brazil", "Kenya", "Spain", "Peru", "Norway", "Fiji"]
shares = 0.5 ** np.arange(len(names))
country = random.choice(names, 40_000, p=shares / shares.sum())
log_odds = random.normal(-1.5, 1.3, len(country))
rows = pd.DataFrame({"label": random.logistic(size=len(country)) < log_odds, "country": country})
for model, noise in {"old": 0.5, "new": np.where(country == "Brazil", 1.3, 0.3)}.items():
    rows[model] = 1 / (1 + np.exp(-random.normal(log_odds, noise)))
metrics = ["roc_auc", "log_loss"]
cmp = fe.compare("label", y_score=["old", "new"], by="country", metrics=metrics, data=rows, rng=0)
with tempfile.TemporaryDirectory() as folder:
    page, image = Path(folder, "gate.html"), DOCS / "images" / "report.png"
    fe.report(cmp.gate({"roc_auc": 0.01, "log_loss": "3%"}), page, title="May the new model ship?")
    flags = ["--headless", "--hide-scrollbars", "--window-size=1120,900", f"--screenshot={image}"]
    subprocess.run(["chromium", *flags, page.as_uri()], check=True)
