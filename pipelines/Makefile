# qvis's stages as rules, for GNU Make 4.2 or later:
#
#     make -f pipelines/Makefile INPUT=vectors.npy OUT=out/mine LAYOUT='--iterations 800'
#
# QUANTIZE, GRAPH, WEIGHTS, PROJECT, LAYOUT and EXPORT hold each command's flags. Changing one, or a file that it
# names, reruns that rule and those after it.

# A file, a folder of shards or a glob.
INPUT = $(dir $(firstword $(MAKEFILE_LIST)))../data-samples/digits.parquet
OUT = out/make
# How to read the input, such as `--vectors embedding`.
READ =
# May include options that need no rerun, such as `--device cuda`.
QVIS = qvis

space := $(subst ,, )
# A path as one word for the shell, which no command takes for a flag.
quoted = '$(if $(filter -%,$(firstword $(1))),./)$(subst ','\'',$(1))'
# A file of the results, for the shell.
out = $(call quoted,$(OUT)/$(1))
# The folder of results, as Make spells a target.
O := $(subst :,\:,$(subst $(space),\$(space),$(OUT)))

# Some defaults follow a later stage's key, as k follows the perplexity. This finds key $(3) of table $(2) among
# the flags $(1), and gives it as `--set`.
one_word_each = $(subst =--, --,$(subst $(space),=,$(strip $(subst ",,$(subst ',,$(1))))))
key = $(filter --set=$(2).$(3)=%,$(patsubst --$(subst _,-,$(3))=%,--set=$(2).$(3)=%,$(call one_word_each,$(1))))

DATA = $(call quoted,$(INPUT)) $(READ)
quantize = quantize $(DATA) $(call key,$(GRAPH),graph,index) $(QUANTIZE)
graph = graph $(DATA) --centers $(call out,centers.arrow) \
	$(call key,$(WEIGHTS),weights,perplexity) $(call key,$(WEIGHTS),weights,more_perplexities) $(GRAPH)
weights = weights $(call out,graph.arrow) $(WEIGHTS)
project = project $(call out,centers.arrow) $(call key,$(LAYOUT),layout,dimensions) $(PROJECT)
# A start is joined to the input by id.
layout = layout $(call out,weights.arrow) --anchors $(call out,anchors.parquet) \
	$(if $(call key,$(LAYOUT),layout,start),--input $(DATA)) $(LAYOUT)
export_map = export $(call out,layout.parquet) --input $(DATA) $(EXPORT)

$(O)/map.parquet: $(O)/layout.parquet $(O)/.export_map
	$(QVIS) $(export_map) -o $(call out,map.parquet)

$(O)/layout.parquet: $(O)/weights.arrow $(O)/anchors.parquet $(O)/.layout
	$(QVIS) $(layout) -o $(call out,layout.parquet)

$(O)/anchors.parquet: $(O)/centers.arrow $(O)/.project
	$(QVIS) $(project) -o $(call out,anchors.parquet)

$(O)/weights.arrow: $(O)/graph.arrow $(O)/.weights
	$(QVIS) $(weights) -o $(call out,weights.arrow)

$(O)/graph.arrow: $(O)/centers.arrow $(O)/.graph
	$(QVIS) $(graph) -o $(call out,graph.arrow)

$(O)/centers.arrow: $(O)/.quantize
	$(QVIS) $(quantize) -o $(call out,centers.arrow)

# Make compares only files, so each command has one that is rewritten when the command changes, or the fingerprint of
# your own files that it reads. That also notices a shard that is added, removed or replaced by an older one.
define remember
$(1)_now := $$($(1)) $$(shell $$(QVIS) $$($(1)) --fingerprint)
$$(O)/.$(1): export VALUE := $$($(1)_now)
$$(O)/.$(1):
	@mkdir -p $$(call quoted,$$(OUT)) && printf %s "$$$$VALUE" > $$(call out,.$(1))
ifneq ($$(file <$$(OUT)/.$(1)),$$($(1)_now))
.PHONY: $$(O)/.$(1)
endif
endef
$(foreach command,quantize graph weights project layout export_map,$(eval $(call remember,$(command))))
