import pytest

from fasteval._cli.output import in_flags


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Give `pos_label`.", "Give --positive."),
        ('Drop them with `nan_policy="omit"`.', "Drop them with --drop-missing."),
        ('Use `method="bca"` or `n_resamples=0`.', "Use --method bca or --resamples 0."),
        ("`y_score['a`b']` is constant.", "Column 'a`b' is constant."),
        ("A model's `threshold` isn't in `labels`.", "A model's --threshold isn't in --labels."),
        (
            "Found '`rng`' and \"it's `by`\" in `y_true`.",
            "Found '`rng`' and \"it's `by`\" in --truth.",
        ),
        ("Run `fasteval metrics`.", "Run 'fasteval metrics'."),
        ("`f1_macro` is unknown.", "`f1_macro` is unknown."),
    ],
)
def test_arguments_become_flags_and_users_text_stays(message, expected):
    assert in_flags(message) == expected
