"""Does reading an atlas teach a model the map?"""
