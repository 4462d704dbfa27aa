"""The five papers. All are in Chinese; the English titles are translations."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Source:
    title: str
    authors: str
    original_title: str
    original_authors: str
    venue: str = ""  # where known


SOURCES = {
    "onpp_cnn": Source(
        "Expression recognition combining normalised orthogonal projection and CNN",
        "Tan, Ding and Xia",
        "結合歸一化正交投影與CNN的表情識別",
        "譚論正、丁銳、夏利民",
    ),
    "gap_svm": Source(
        "Facial expression recognition algorithm based on combination of improved convolutional neural network and "
        "support vector machine",
        "Qiao, Hou and Liu",
        "基于改進卷積神經網絡與支持向量機結合的面部表情識別算法",
        "喬桂芳、侯守明、劉彥彥",
        "Journal of Computer Applications 42(4), 2022, 1253–1259",
    ),
    "cycle_neutral": Source(
        "Facial expression recognition based on style transfer",
        "Xiao, Zhang, Mao and Huang",
        "基于風格遷移的面部表情識別方法",
        "肖世明、章思遠、毛政翔、黃偉",
    ),
    "dmtl": Source(
        "Expression recognition by deep multi-task learning with adaptive reweighting and pooling",
        "Wang, Wang, Liu and Hao",
        "自適應重加權池化深度多任務學習的表情識別",
        "王曉峰、王昆、劉軒、郝瀟",
    ),
    "fusion_resnet": Source(
        "Facial expression recognition based on image fusion and deep learning",
        "Jiao, Huang, Wan and Zhang",
        "基于圖像融合與深度學習的人臉表情識別",
        "焦陽陽、黃潤才、萬文桐、張雨",
    ),
}
