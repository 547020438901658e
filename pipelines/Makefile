# qvis's stages as rules, for GNU Make 4.2 or later:
#
#     make -f pipelines/Makefile INPUT=vectors.npy OUT=out/mine LAYOUT='--iterations 800'
#
# QUANTIZE, GRAPH, WEIGHTS, PROJECT, LAYOUT and EXPORT hold each command's flags. Changing one reruns that
# rule and those after it.

INPUT = $(dir $(firstword $(MAKEFILE_LIST)))../data-samples/digits.parquet
OUT = out/make
# How to read the input, such as `--vectors embedding`.
READ =
# May include options that need no rerun, such as `--device cuda`.
QVIS = qvis

$(OUT)/map.parquet: $(OUT)/layout.parquet $(INPUT) $(OUT)/.EXPORT
	$(QVIS) export $< --input $(INPUT) $(READ) $(EXPORT) -o $@

$(OUT)/layout.parquet: $(OUT)/weights.arrow $(OUT)/anchors.parquet $(OUT)/.LAYOUT
	$(QVIS) layout $< --anchors $(OUT)/anchors.parquet $(LAYOUT) -o $@

$(OUT)/anchors.parquet: $(OUT)/centers.arrow $(OUT)/.PROJECT
	$(QVIS) project $< $(PROJECT) -o $@

$(OUT)/weights.arrow: $(OUT)/graph.arrow $(OUT)/.WEIGHTS
	$(QVIS) weights $< $(WEIGHTS) -o $@

$(OUT)/graph.arrow: $(INPUT) $(OUT)/centers.arrow $(OUT)/.GRAPH
	$(QVIS) graph $< --centers $(OUT)/centers.arrow $(READ) $(GRAPH) -o $@

$(OUT)/centers.arrow: $(INPUT) $(OUT)/.INPUT $(OUT)/.READ $(OUT)/.QUANTIZE
	$(QVIS) quantize $< $(READ) $(QUANTIZE) -o $@

# Make compares only files, so each variable has a file that is rewritten when its value changes.
define remember
$(OUT)/.$(1): export VALUE = $(1)=$$($(1))
$(OUT)/.$(1):
	@mkdir -p $$(@D) && printf %s "$$$$VALUE" > $$@
ifneq ($$(file <$(OUT)/.$(1)),$(1)=$$($(1)))
.PHONY: $(OUT)/.$(1)
endif
endef
$(foreach name,INPUT READ QUANTIZE GRAPH WEIGHTS PROJECT LAYOUT EXPORT,$(eval $(call remember,$(name))))
