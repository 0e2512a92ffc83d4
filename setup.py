from setuptools import Distribution, setup


class WithDataFiles(Distribution):
    """An editable install asks for `has_data`, which setuptools lacks, and would leave the data files out."""

    has_data = Distribution.has_data_files


setup(distclass=WithDataFiles)
