cmake_minimum_required(VERSION 3.25)
project(profiler LANGUAGES CXX)

find_package(Sluice 1.1 REQUIRED)
sluice_add_plugin(profiler NATIVE profiler.cpp)
