"""scikit-learn classifiers, each of which freezes into a stage of `monitor`."""
