# Set benchmark.path= to your copy: rw_data_texts.jsonl beside images/<id>.jpg or .png.
name: vjroda
