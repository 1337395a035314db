# 569 tumours: thirty measurements, and whether each is benign. For objective=logistic.
name: breast_cancer
function: gdlab.data.builtin:breast_cancer
