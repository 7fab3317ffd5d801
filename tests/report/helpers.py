"""Constants and helpers of the report tests."""

from xml.etree import ElementTree

SMALL_GA_BP = ("--hidden", 2, "--population", 4, "--generations", 2, "--epochs", 5)
TRAINING_CURVE_TITLES = ["Fitness by generation", "Error by epoch"]


def read_svg_texts(path):
    return [element.text for element in ElementTree.parse(path).iterfind(".//{*}text")]
