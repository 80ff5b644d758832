# jdococr experiment makes these pages, by the preset of this name.
name: no_images_no_captions
