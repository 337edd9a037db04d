"""cleanlab's usual recipe on a run's frozen features: five-fold logistic regression, then confident learning."""

import numpy as np
from cleanlab import filter as one_label_filter
from cleanlab import rank as one_label_rank
from cleanlab.multilabel_classification import filter as several_labels_filter
from cleanlab.multilabel_classification import rank as several_labels_rank
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize

import sluice


def embeddings(run):
    return np.stack(sluice.read(run, "embeddings").sort_values("sample").embedding).astype("float32")


def judge(features, labels):
    model, folds, ranking, filtering, given = (
        LogisticRegression(max_iter=1000),
        5,
        one_label_rank,
        one_label_filter,
        labels,
    )
    if labels.ndim == 2:
        model, folds = OneVsRestClassifier(model), KFold(5, shuffle=True, random_state=0)
        ranking, filtering = several_labels_rank, several_labels_filter
        given = [np.flatnonzero(row).tolist() for row in labels]
    chances = cross_val_predict(model, features, labels, cv=folds, method="predict_proba")
    return -ranking.get_label_quality_scores(given, chances), filtering.find_label_issues(given, chances, n_jobs=1)


def cleanlab_verdicts(features, labels):
    """Scores and flags, each with a row for raw and one for unit-length features.

    `labels` has each sample's class, or a row of 0 and 1 for each sample.
    """
    scores, flags = zip(*(judge(inputs, labels) for inputs in (features, normalize(features))))
    return np.stack(scores), np.stack(flags)


def at_its_best(scores, flags, wrong):
    """The better row of each. Where no label is wrong, that is the one with fewer flags."""
    if not wrong.any():
        return scores[0], min(flags, key=np.sum)
    return max(scores, key=lambda s: average_precision_score(wrong, s)), max(flags, key=lambda f: f1_score(wrong, f))
