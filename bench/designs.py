"""Real designs: fasteval's call for each, and the same values by scikit-learn."""

from dataclasses import dataclass

import numpy as np

from bench.contenders import Answer


@dataclass(frozen=True)
class Design:
    metrics: tuple[str, ...]
    is_paired: bool = False
    is_grouped: bool = False
    is_weighted: bool = False
    is_segmented: bool = False

    def __call__(self, data, n_resamples):
        import fasteval as fe

        options = {
            "metrics": self.metrics,
            "n_resamples": n_resamples,
            "groups": data.groups if self.is_grouped else None,
            "sample_weight": data.weights if self.is_weighted else None,
            "by": data.segments if self.is_segmented else None,
        }
        if self.is_paired:
            result = fe.compare(
                data.truth, y_score={"old": data.scores, "new": data.rival}, **options
            )
            return Answer([result["new", name].value for name in self.metrics])
        result = fe.evaluate(data.truth, y_score=data.scores, **options)
        return Answer([result[name].value for name in self.metrics])

    def expected(self, data):
        values = self._values(data, data.scores)
        return self._values(data, data.rival) - values if self.is_paired else values

    def _values(self, data, scores):
        from sklearn import metrics

        def sensitivity(*columns, **options):
            fpr, tpr, _ = metrics.roc_curve(*columns, **options)
            return np.interp(0.01, fpr, tpr)

        functions = {
            "roc_auc": metrics.roc_auc_score,
            "average_precision": metrics.average_precision_score,
            "log_loss": metrics.log_loss,
            "brier": metrics.brier_score_loss,
            "sensitivity@fpr=0.01": sensitivity,
        }
        weights = data.weights if self.is_weighted else None
        found = [
            functions[name](data.truth, scores, sample_weight=weights) for name in self.metrics
        ]
        return np.array(found)


def macro_auc(data, n_resamples):
    import fasteval as fe

    (auc,) = fe.evaluate(data[0], y_score=data[1], metrics="roc_auc_macro", n_resamples=n_resamples)
    return Answer(auc.value, auc.replicates)


def sklearn_macro_auc(data, _):
    from sklearn.metrics import roc_auc_score

    return Answer(roc_auc_score(*data, multi_class="ovr"))
