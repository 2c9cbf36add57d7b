"""Offline training: scikit-learn estimators and the recipes that freeze them into a `monitor.Model`."""
