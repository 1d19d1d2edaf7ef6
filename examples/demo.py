"""An optimal tree beside CART's, on the breast-cancer data that scikit-learn ships.

The data are by Wolberg, Street and Mangasarian, University of Wisconsin.
"""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier, export_text

from optitrees import OptimalTreeClassifier

data = load_breast_cancer(as_frame=True)
X, y = data.data, data.target_names[data.target]
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

print("The first fit after an install compiles the search, which takes some seconds.\n", flush=True)
optimal = OptimalTreeClassifier(max_depth=2, random_state=0).fit(X_train, y_train)
cart = DecisionTreeClassifier(max_depth=2, random_state=0).fit(X_train, y_train)

print(f"optitrees, status {optimal.status_!r}:\n{optimal.to_text()}\n")
print(f"CART:\n{export_text(cart, feature_names=X.columns)}")
print(f"{'':10}{'leaves':>8}{'training accuracy':>20}{'test accuracy':>16}")
for name, model in (("optitrees", optimal), ("CART", cart)):
    training, test = model.score(X_train, y_train), model.score(X_test, y_test)
    print(f"{name:10}{model.get_n_leaves():8}{training:20.1%}{test:16.1%}")
