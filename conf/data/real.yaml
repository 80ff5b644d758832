# jdococr experiment makes these pages, by the preset of this name.
name: real
