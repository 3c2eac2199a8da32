-- A database as schema 0001 wrote it. Never regenerate it: later releases must open this one.
BEGIN TRANSACTION;
CREATE TABLE autotune_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT autotune_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "autotune_version" VALUES('0001');
CREATE TABLE bank_entries (
	soc TEXT NOT NULL, 
	cores INTEGER NOT NULL, 
	bank_op TEXT NOT NULL, 
	bank_key TEXT NOT NULL, 
	line TEXT NOT NULL, 
	origin TEXT NOT NULL, 
	PRIMARY KEY (soc, cores, bank_op, bank_key, line)
);
INSERT INTO "bank_entries" VALUES('MC62CM12AA',16,'Conv2DV2','7c31f13b63c9fe7480b5e3124f9b38b5','{"id": 180753075, "info_dict": {"aDtype": 1, "bDtype": 1, "cDtype": 1, "biasDtype": 28, "aShapeN": 1, "aShapeH": 7, "aShapeW": 1500, "bShapeN": 64, "bShapeC": 32, "bShapeH": 3, "bShapeW": 3, "cShapeH": 5, "cShapeW": 1498, "aFormat": 0, "bFormat": 4, "cFormat": 0, "groups": 1, "strideH": 1, "strideW": 1, "dilationH": 1, "dilationW": 1, "padTop": 0, "padBottom": 0, "padLeft": 0, "padRight": 0, "biasFlag": false, "hf32Flag": false, "reserverdParam1": 0, "reserverdParam2": 0, "reserverdParam3": 0, "reserverdParam4": 0, "reserverdParam5": 0, "reserverdParam6": 0}, "knowledge": {"groups": 1, "orgCi": 32, "orgCo": 64, "orgHi": 7, "orgWi": 1500, "orgHo": 5, "orgWo": 1498, "kernelH": 3, "kernelW": 3, "strideH": 1, "strideW": 1, "dilationH": 1, "dilationW": 1, "padTop": 0, "padBottom": 0, "padLeft": 0, "padRight": 0, "hf32Enable": 0, "mMode": 1, "batchDim": 1, "hoDim": 14, "woDim": 1, "nDim": 1, "groupDim": 1, "singleCoreCi": 32, "singleCoreCo": 64, "singleCoreHo": 536, "singleCoreWo": 0, "hoL1": 544, "woL1": 0, "kAL1": 144, "kBL1": 144, "nBL1": 64, "khL1": 0, "kwL1": 0, "hoL0": 544, "woL0": 0, "kL0": 16, "nL0": 64, "iterateMNOrder": 0, "biasFullLoadFlag": 0, "fixpParamsFullLoadFlag": 0, "innerBatch": 1, "enlarge": 0, "isC04Flag": 0, "isWeightUbTransFlag": 0, "pBufferFlag": 27, "hf32TransMode": 0, "offsetx": 0, "roundMode": 1}, "op": "Conv2DV2", "version": 0}','MC62CM12AA_16_AiCore_Conv2DV2_runtime_kb.json');
CREATE TABLE measurements (
	"key" TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	tiling JSON NOT NULL, 
	is_baseline BOOLEAN NOT NULL, 
	status TEXT NOT NULL, 
	samples_us JSON NOT NULL, 
	method TEXT NOT NULL, 
	taken_at TEXT NOT NULL, 
	detail TEXT NOT NULL, 
	PRIMARY KEY ("key", digest), 
	FOREIGN KEY("key") REFERENCES problems ("key")
);
INSERT INTO "measurements" VALUES('f8743fe4e943d1727a468cd6316ba2c3','22311f1eebbd7a48136b57be44deda94','{"mMode": 0, "batchDim": 1, "hoDim": 5, "woDim": 1, "nDim": 1, "groupDim": 1, "singleCoreCi": 64, "singleCoreCo": 64, "singleCoreHo": 1, "singleCoreWo": 1790, "hoL1": 1, "woL1": 304, "kAL1": 288, "kBL1": 576, "nBL1": 64, "khL1": 0, "kwL1": 0, "hoL0": 1, "woL0": 304, "kL0": 96, "nL0": 64, "iterateMNOrder": 0, "biasFullLoadFlag": 1, "fixpParamsFullLoadFlag": 1, "innerBatch": 1, "enlarge": 0, "isC04Flag": 0, "isWeightUbTransFlag": 0, "pBufferFlag": 15}',0,'ok','[20.0]','made-up times','2026-01-01T00:00:00+00:00','');
INSERT INTO "measurements" VALUES('f8743fe4e943d1727a468cd6316ba2c3','548541e68e661e4b4e8aea8f3def4254','{"mMode": 0, "batchDim": 1, "hoDim": 2, "woDim": 1, "nDim": 4, "groupDim": 1, "singleCoreCi": 64, "singleCoreCo": 16, "singleCoreHo": 3, "singleCoreWo": 1790, "hoL1": 3, "woL1": 1792, "kAL1": 576, "kBL1": 576, "nBL1": 16, "khL1": 0, "kwL1": 0, "hoL0": 1, "woL0": 1024, "kL0": 32, "nL0": 16, "iterateMNOrder": 0, "biasFullLoadFlag": 1, "fixpParamsFullLoadFlag": 1, "innerBatch": 1, "enlarge": 0, "isC04Flag": 0, "isWeightUbTransFlag": 0, "pBufferFlag": 7}',1,'ok','[30.0]','made-up times','2026-01-01T00:00:00+00:00','');
CREATE TABLE problems (
	"key" TEXT NOT NULL, 
	op TEXT NOT NULL, 
	soc TEXT NOT NULL, 
	cores INTEGER NOT NULL, 
	platform JSON NOT NULL, 
	fields JSON NOT NULL, 
	name TEXT NOT NULL, 
	guessed TEXT NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "problems" VALUES('f8743fe4e943d1727a468cd6316ba2c3','conv2d','MC62CM12AA',8,'{"name": "MC62CM12AA", "arch": 5102, "cube_cores": 8, "vector_cores": 8, "fused": true, "clock_mhz": 1400, "l1_bytes": 1048576, "l0a_bytes": 65536, "l0b_bytes": 65536, "l0c_bytes": 262144, "ub_bytes": 253952, "bias_table_bytes": 4096, "l2_bytes": 33554432, "gm_gb_per_s": 694}','{"batch": 1, "cin": 64, "hin": 7, "win": 1792, "cout": 64, "kh": 3, "kw": 3, "stride_h": 1, "stride_w": 1, "dilation_h": 1, "dilation_w": 1, "pad_top": 0, "pad_bottom": 0, "pad_left": 0, "pad_right": 0, "groups": 1, "dtype": "int8", "out_dtype": "float16", "bias": true, "layout": "NCHW", "hf32": false, "weight_format": "FRACTAL_Z", "quant_mode": 2, "relu_mode": 1}','conv_1','');
CREATE TABLE results (
	"key" TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	model TEXT NOT NULL, 
	options JSON NOT NULL, 
	baseline JSON NOT NULL, 
	winner JSON, 
	best_us DOUBLE NOT NULL, 
	gap DOUBLE NOT NULL, 
	trials BIGINT NOT NULL, 
	space_size BIGINT NOT NULL, 
	progress JSON NOT NULL, 
	PRIMARY KEY ("key", fingerprint), 
	FOREIGN KEY("key") REFERENCES problems ("key")
);
INSERT INTO "results" VALUES('f8743fe4e943d1727a468cd6316ba2c3','6ee2c96e38270129cbfed6f5494b410e','09698ceb927b-cece5457bfac','{"sampler": "bound", "trials": 5000, "seed": 0, "pins": {}, "nondeterministic": false}','{"source": "heuristic", "tiling": {"path": "hw_formula", "minCost": 10375, "mMode": 0, "batchDim": 1, "hoDim": 2, "woDim": 1, "nDim": 4, "groupDim": 1, "singleCoreCi": 64, "singleCoreCo": 16, "singleCoreHo": 3, "singleCoreWo": 1790, "hoL1": 3, "woL1": 1792, "kAL1": 576, "kBL1": 576, "nBL1": 16, "khL1": 0, "kwL1": 0, "hoL0": 1, "woL0": 1024, "kL0": 32, "nL0": 16, "iterateMNOrder": 0, "biasFullLoadFlag": 1, "fixpParamsFullLoadFlag": 1, "innerBatch": 1, "enlarge": 0, "isC04Flag": 0, "isWeightUbTransFlag": 0, "pBufferFlag": 7}, "time_us": 26.364153184165236, "approximate": false, "fault": null, "alternatives_us": {}}','{"tiling": {"mMode": 0, "batchDim": 1, "hoDim": 5, "woDim": 1, "nDim": 1, "groupDim": 1, "singleCoreCi": 64, "singleCoreCo": 64, "singleCoreHo": 1, "singleCoreWo": 1790, "hoL1": 1, "woL1": 304, "kAL1": 288, "kBL1": 576, "nBL1": 64, "khL1": 0, "kwL1": 0, "hoL0": 1, "woL0": 304, "kL0": 96, "nL0": 64, "iterateMNOrder": 0, "biasFullLoadFlag": 1, "fixpParamsFullLoadFlag": 1, "innerBatch": 1, "enlarge": 0, "isC04Flag": 0, "isWeightUbTransFlag": 0, "pBufferFlag": 15}, "time_us": 13.814611519467825, "least_speedup": 1.6304733617517355, "blind_spot": null}',1.38146115194678245076e+01,3.65193412254272153916e-03,33,1030656,'[[1, 14.464242685025818], [2, 14.374605851979346], [9, 14.353790017211704], [20, 13.814611519467825]]');
COMMIT;
