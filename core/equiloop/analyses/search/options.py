from equiloop.options import StructureOptions


class SearchOptions(StructureOptions):
    """Find the best graph and the probability of each edge."""


OPTIONS = SearchOptions
