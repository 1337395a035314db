# Logistic regression, for a target of two classes.
name: logistic
function: gdlab.core.losses:logistic
